import { AffectedCallers } from '../panels/affected-callers.js';
import { CallerLookup } from '../panels/caller-lookup.js';
import { Overrides } from '../panels/overrides.js';

export function Callers() {
  return (
    <>
      <CallerLookup />
      <AffectedCallers />
      <Overrides unlessEmpty />
    </>
  );
}
