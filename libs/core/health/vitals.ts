import { performance } from 'node:perf_hooks';
import { getHeapStatistics } from 'node:v8';
import type { SpillwayEvents } from '../events/spillway-events.js';
import { Cgroup, tightest } from './cgroup.js';
import { Gauge } from './gauge.js';

const IDLE_BELOW = 0.05;
const IDLE_SAMPLES_PER_HOST_READING = 4;

async function hostCpu(): Promise<number> {
  const { currentLoad } = await import('systeminformation/linux');
  return ((await currentLoad())?.currentLoad ?? NaN) / 100;
}

async function hostMemory(): Promise<number> {
  const { mem } = await import('systeminformation/linux');
  const memory = await mem();
  return memory ? 1 - memory.available / memory.total : NaN;
}

/** CPU and memory, each as the tightest of the host, the container and this process. */
export class Vitals {
  private readonly cgroup = new Cgroup();
  private readonly host: { cpu: Gauge; memory: Gauge } | undefined;
  private loop = performance.eventLoopUtilization();
  private samples = 0;

  constructor(events: SpillwayEvents) {
    // Elsewhere, systeminformation starts subprocesses.
    if (process.platform !== 'linux') return;
    this.host = {
      cpu: new Gauge('host cpu', hostCpu, events),
      memory: new Gauge('host memory', hostMemory, events),
    };
  }

  sample(nowMs: number, elapsedMs: number): Record<'cpu' | 'memory' | 'heap', number | undefined> {
    const before = this.loop;
    this.loop = performance.eventLoopUtilization();
    const thread = performance.eventLoopUtilization(this.loop, before).utilization;
    // Reading the host is most of what an idle instance would do.
    const askHost = thread > IDLE_BELOW || this.samples++ % IDLE_SAMPLES_PER_HOST_READING === 0;
    const host = (gauge: Gauge | undefined) => (askHost ? gauge?.read(nowMs) : gauge?.value);
    const { used_heap_size, heap_size_limit } = getHeapStatistics();
    return {
      cpu: tightest([thread, this.cgroup.cpu(elapsedMs), host(this.host?.cpu)]),
      memory: tightest([this.cgroup.memory(), host(this.host?.memory)]),
      heap: used_heap_size / heap_size_limit,
    };
  }
}
