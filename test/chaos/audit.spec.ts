import { audit } from './audit.js';

const accepted = (state?: string) => ({ answer: 'accepted', location: '/job', state });

it.each([
  [accepted('done'), 1, []],
  [accepted('interrupted'), 0, []],
  [{ answer: 'unknown' }, 1, []],
  [accepted('done'), 0, ['lost']],
  [accepted('expired'), 0, ['lost']],
  [{ answer: 'created' }, 0, ['lost']],
  [accepted('missing'), 0, ['lost', 'status URLs without a final state']],
  [accepted('queued'), 0, ['status URLs without a final state']],
  [accepted('interrupted'), 2, ['run twice']],
  [{ answer: 'refused' }, 1, ['refused but run']],
  [accepted('cancelled'), 1, ['cancelled or expired but run']],
])('the chaos audit of %j with %i rows finds %j', (order, rows, expected) => {
  const { broken } = audit([{ reference: 'a', ...order } as any], new Map([['a', rows]]));
  expect(Object.keys(broken).filter((name) => broken[name].length > 0)).toEqual(expected);
});
