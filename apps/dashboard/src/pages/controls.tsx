import { Features } from '../panels/features.js';
import { Overrides } from '../panels/overrides.js';
import { Presets } from '../panels/presets.js';
import { Queue } from '../panels/queue.js';

export function Controls() {
  return (
    <>
      <div class="pair">
        <Presets />
        <Features />
      </div>
      <Queue />
      <Overrides />
    </>
  );
}
