import { run } from '../../scripts/run.mjs';
import { describeWithRedis } from '../support/redis.js';

describeWithRedis('a short chaos run', () => {
  it('loses no order, runs none twice, and runs none that it refused', async () => {
    const report = await run(process.execPath, [
      'test/chaos/launch.mjs',
      '--accepted',
      '500',
      '--faults',
      '12',
    ]);
    expect(report).toMatch(/lost +0\n +run twice +0\n +refused but run +0\n/);
  });
});
