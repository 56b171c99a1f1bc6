import { useDesk } from '../desk.js';
import { AffectedCallers } from '../panels/affected-callers.js';
import { CallerLookup } from '../panels/caller-lookup.js';
import { Overrides } from '../panels/overrides.js';

export function Callers() {
  const { state } = useDesk();
  return (
    <>
      <CallerLookup />
      <AffectedCallers />
      {state.overrides.length > 0 && <Overrides />}
    </>
  );
}
