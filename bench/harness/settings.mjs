import { parseArgs } from 'node:util';

function read() {
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: {
      only: { type: 'string', default: '' },
      rounds: { type: 'string' },
      quick: { type: 'boolean', default: false },
      list: { type: 'boolean', default: false },
    },
  });
  if (values.rounds !== undefined && !/^[1-9]\d*$/.test(values.rounds))
    throw new Error(`--rounds needs a whole number above 0, not "${values.rounds}"`);
  return {
    ...values,
    suites: positionals,
    only: new RegExp(values.only, 'i'),
    rounds: values.rounds && Number(values.rounds),
  };
}

function readOrExit() {
  try {
    return read();
  } catch (error) {
    console.error(error.message);
    process.exit(1);
  }
}

export const settings = readOrExit();

/** A size or a duration, and what stands in for it under `--quick`. */
export const sized = (full, quick) => (settings.quick ? quick : full);
