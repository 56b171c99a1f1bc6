import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

/** Where v1 mounts the two CPU controllers when they share a hierarchy. */
const JOINED = 'cpu,cpuacct';

/** A file that is not there reads as empty: that controller is off, or this is not Linux. */
function read(...path: string[]): string {
  try {
    return readFileSync(join(...path), 'utf8');
  } catch {
    return '';
  }
}

function field(text: string, name: string): number {
  return Number(new RegExp(`^${name} (\\d+)$`, 'm').exec(text)?.[1]);
}

/** The largest reading. A group without a limit gives NaN, or a negative number for v1's quota of -1. */
export function tightest(readings: (number | undefined)[]): number | undefined {
  const known = readings.filter((value): value is number => Number.isFinite(value) && value! >= 0);
  return known.length === 0 ? undefined : Math.min(1, Math.max(...known));
}

interface CpuGroup {
  cores(): number;
  usedMs(): number;
}

/** How much of its CPU quota and memory limit this process's control group uses, or a group above it. */
export class Cgroup {
  private readonly cpuGroups: (CpuGroup & { lastMs?: number })[] = [];
  private readonly memoryGroups: (() => number)[] = [];

  constructor(root = '/') {
    const mount = join(root, 'sys/fs/cgroup');
    for (const [, controllers, path] of read(root, 'proc/self/cgroup').matchAll(/^\d+:([^:\n]*):(.*)$/gm)) {
      // A container may see its own group at the mount's root, under a path that only the host has.
      const parts = path!.split('/').filter((part) => part !== '' && part !== '..');
      const names = controllers!.split(',');
      for (let depth = 0; depth <= parts.length; depth++) {
        const group = join(...parts.slice(0, depth));
        if (controllers === '') this.addV2(join(mount, group));
        if (names.includes('memory')) this.addV1Memory(join(mount, 'memory', group));
        if (!names.includes('cpu')) continue;
        const [cpu, accounts] = names.includes('cpuacct') ? [JOINED, JOINED] : ['cpu', 'cpuacct'];
        this.addV1Cpu(join(mount, cpu, group), join(mount, accounts, group));
      }
    }
  }

  /** The share of the quota used in the `elapsedMs` since the last call. */
  cpu(elapsedMs: number): number | undefined {
    return tightest(
      this.cpuGroups.map((group) => {
        const { lastMs = NaN } = group;
        const cores = group.cores();
        group.lastMs = cores > 0 ? group.usedMs() : NaN;
        return (group.lastMs - lastMs) / elapsedMs / cores;
      }),
    );
  }

  /** The share of the limit in use, without page cache, which the kernel gives back when it must. */
  memory(): number | undefined {
    return tightest(this.memoryGroups.map((share) => share()));
  }

  private addV2(folder: string): void {
    this.addMemory(folder, 'memory.max', 'memory.current', '');
    if (!existsSync(join(folder, 'cpu.max'))) return;
    this.cpuGroups.push({
      cores: () => {
        const [quota, period] = read(folder, 'cpu.max').split(' ');
        return Number(quota) / Number(period);
      },
      usedMs: () => field(read(folder, 'cpu.stat'), 'usage_usec') / 1e3,
    });
  }

  private addV1Cpu(folder: string, accounts: string): void {
    if (!existsSync(join(folder, 'cpu.cfs_quota_us'))) return;
    this.cpuGroups.push({
      cores: () => parseInt(read(folder, 'cpu.cfs_quota_us')) / parseInt(read(folder, 'cpu.cfs_period_us')),
      usedMs: () => parseInt(read(accounts, 'cpuacct.usage')) / 1e6,
    });
  }

  private addV1Memory(folder: string): void {
    this.addMemory(folder, 'memory.limit_in_bytes', 'memory.usage_in_bytes', 'total_');
  }

  private addMemory(folder: string, limitFile: string, usageFile: string, prefix: string): void {
    if (!existsSync(join(folder, limitFile))) return;
    this.memoryGroups.push(() => {
      const limit = parseInt(read(folder, limitFile));
      // v1 writes "no limit" as a number near 2^63.
      if (!Number.isSafeInteger(limit)) return NaN;
      const stat = read(folder, 'memory.stat');
      const cache = field(stat, `${prefix}active_file`) + field(stat, `${prefix}inactive_file`);
      return Math.max(0, parseInt(read(folder, usageFile)) - cache) / limit;
    });
  }
}
