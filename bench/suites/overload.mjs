import { rows as floods } from './overload/floods.mjs';
import { rows as healthy } from './overload/healthy.mjs';
import { rows as recovery } from './overload/recovery.mjs';

export const rows = { ...floods, ...recovery, ...healthy };
