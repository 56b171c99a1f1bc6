import { connect } from 'node:net';

const READ_BUFFER = Buffer.allocUnsafe(256 * 1024);
const LAST_CHUNK = '0\r\n\r\n';

/** As little of an HTTP/1.1 client as will do, since it shares the machine with what it measures. */
export class Connection {
  closed = false;
  #socket;
  #onAnswer;
  #partOfHead = '';
  #head;
  #bodyBytesLeft = 0;
  #tail = '';

  constructor(port) {
    const onread = { buffer: READ_BUFFER, callback: (bytes) => this.#read(bytes) };
    this.#socket = connect({ port, host: '127.0.0.1', noDelay: true, onread });
    this.#socket.on('error', () => {}).on('close', () => this.close());
  }

  /** Calls `onAnswer(status, head)` at the end of the answer. The status is 0 if the connection closed first. */
  send({ text, body }, onAnswer) {
    this.#onAnswer = onAnswer;
    this.#socket.write(text, 'latin1');
    if (body) this.#socket.write(body);
  }

  close() {
    this.closed = true;
    this.#socket.destroy();
    this.#answer(0, '');
  }

  #read(bytes) {
    let bodyStart = 0;
    if (this.#head === undefined) {
      const text = this.#partOfHead + READ_BUFFER.latin1Slice(0, Math.min(bytes, 4096));
      const end = text.indexOf('\r\n\r\n');
      if (end < 0) return void (this.#partOfHead = text);
      bodyStart = end + 4 - this.#partOfHead.length;
      this.#head = text.slice(0, end);
      this.#bodyBytesLeft = Number(/\ncontent-length: (\d+)/i.exec(this.#head)?.[1] ?? Infinity);
      this.#partOfHead = this.#tail = '';
    }
    this.#bodyBytesLeft -= bytes - bodyStart;
    if (this.#bodyBytesLeft === Infinity) {
      const last = READ_BUFFER.latin1Slice(Math.max(bodyStart, bytes - LAST_CHUNK.length), bytes);
      this.#tail = (this.#tail + last).slice(-LAST_CHUNK.length);
    }
    if (this.#bodyBytesLeft <= 0 || this.#tail === LAST_CHUNK)
      this.#answer(Number(this.#head.slice(9, 12)), this.#head);
  }

  #answer(status, head) {
    const onAnswer = this.#onAnswer;
    this.#onAnswer = this.#head = undefined;
    onAnswer?.(status, head);
  }
}
