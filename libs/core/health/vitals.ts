import { performance } from 'node:perf_hooks';
import { getHeapStatistics } from 'node:v8';
import type { SpillwayEvents } from '../events/spillway-events.js';
import { Cgroup, tightest } from './cgroup.js';
import { Gauge } from './gauge.js';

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

  constructor(events: SpillwayEvents) {
    // Elsewhere, systeminformation starts subprocesses.
    if (process.platform !== 'linux') return;
    this.host = {
      cpu: new Gauge('host cpu', hostCpu, events),
      memory: new Gauge('host memory', hostMemory, events),
    };
  }

  cpu(nowMs: number, elapsedMs: number): number | undefined {
    const before = this.loop;
    this.loop = performance.eventLoopUtilization();
    const thread = performance.eventLoopUtilization(this.loop, before).utilization;
    return tightest([thread, this.cgroup.cpu(elapsedMs), this.host?.cpu.read(nowMs)]);
  }

  memory(nowMs: number): number | undefined {
    return tightest([this.cgroup.memory(), this.host?.memory.read(nowMs)]);
  }

  heap(): number {
    const { used_heap_size, heap_size_limit } = getHeapStatistics();
    return used_heap_size / heap_size_limit;
  }
}
