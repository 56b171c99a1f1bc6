import { existsSync } from 'node:fs';
import { Cluster, Redis } from 'ioredis';
import { describeWithRedis, startCluster, startRedis, startSentinel } from './redis.js';

describeWithRedis('the Redis servers that tests start', () => {
  it('keeps durable data across a crash, and leaves nothing behind', async () => {
    const redis = await startRedis({ durable: true });
    await redis.client.set('kept', '1');
    await redis.kill();
    await redis.restart();
    expect(await redis.client.get('kept')).toBe('1');
    redis.freeze();
    await redis.stop();
    expect(() => process.kill(redis.pid, 0)).toThrow('ESRCH');
    expect(existsSync(redis.dir)).toBe(false);
  });

  it('says why a server did not start', async () => {
    await expect(startRedis({ args: ['--no-such-option', 1] })).rejects.toThrow('no-such-option');
  });

  it('fails over', async () => {
    const group = await startSentinel();
    const client = new Redis({ ...group.target, failoverDetector: true }).on('error', () => {});
    const first = group.master;
    await group.failover();
    expect(group.replica).toBe(first);
    await group.killMaster();
    await client.set('a', '1');
    expect(await first.client.get('a')).toBe('1');
    client.disconnect();
    await group.stop();
  });

  it('forms a cluster', async () => {
    const cluster = await startCluster();
    const client = new Cluster(cluster.target.cluster);
    await Promise.all(['a', 'b', 'c'].map((key) => client.set(key, '1')));
    expect(await Promise.all(cluster.servers.map((server) => server.client.dbsize()))).toEqual([1, 1, 1]);
    client.disconnect();
    await cluster.stop();
  });
});
