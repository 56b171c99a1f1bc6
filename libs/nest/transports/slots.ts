import type { CallHandler, NestInterceptor } from '@nestjs/common';
import { AsyncSubject, delay, finalize, from, mergeMap, Observable, takeUntil, takeWhile } from 'rxjs';
import { MAX_ORPHAN_MS } from '../guard/toll.js';
import { messageIn, type Message } from './message-checkpoint.js';

/** Nest unsubscribes when a client leaves, which does not stop the handler. So the slots wait for its answer. */
function runInSlots(message: Message, next: CallHandler): Observable<unknown> {
  return new Observable((subscriber) => {
    const left = new AsyncSubject<true>();
    const run = (release: (() => void) | undefined) =>
      next.handle().pipe(
        takeWhile(() => !subscriber.closed),
        takeUntil(left.pipe(delay(MAX_ORPHAN_MS))),
        finalize(() => release?.()),
      );
    from(message.takeSlots())
      .pipe(mergeMap(run))
      .subscribe({
        next: (value) => subscriber.next(value),
        error: (error: unknown) => subscriber.error(error),
        complete: () => subscriber.complete(),
      });
    return () => {
      left.next(true);
      left.complete();
    };
  });
}

/** Holds a message's `concurrency` slots while its handler runs. */
export const holdSlots: NestInterceptor = {
  intercept(context, next) {
    const message = messageIn(context);
    return message?.needsSlots ? runInSlots(message, next) : next.handle();
  },
};
