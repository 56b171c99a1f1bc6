import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { Cgroup } from './cgroup.js';

let root;
beforeEach(() => (root = mkdtempSync(join(tmpdir(), 'spillway-cgroup-'))));
afterEach(() => rmSync(root, { recursive: true }));

function write(folder, files) {
  for (const [name, text] of Object.entries(files)) {
    const path = join(root, folder, name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, `${String(text)}\n`);
  }
}
const mount = (files) => write('sys/fs/cgroup', files);
function open(membership, files) {
  write('proc/self', { cgroup: membership });
  mount(files);
  const cgroup = new Cgroup(root);
  expect(cgroup.cpu(1000)).toBeUndefined();
  return cgroup;
}

it('v2: half a core, all used, is 1', () => {
  const cgroup = open('0::/', { 'cpu.max': '50000 100000', 'cpu.stat': 'usage_usec 7000000\nuser_usec 1' });
  mount({ 'cpu.stat': 'usage_usec 7500000' });
  expect(cgroup.cpu(1000)).toBe(1);
  mount({ 'cpu.stat': 'usage_usec 7750000' });
  expect(cgroup.cpu(2000)).toBe(0.25);
});

it('v2: finds the tightest limit above a nested group', () => {
  const cgroup = open('0::/pod/app', {
    'pod/app/cpu.max': 'max 100000',
    'pod/app/memory.max': 'max',
    'pod/cpu.max': '200000 100000',
    'pod/cpu.stat': 'usage_usec 0',
    'pod/memory.max': 1000,
    'pod/memory.current': 950,
    'pod/memory.stat': 'anon 400\nfile 550\ninactive_file 300\nactive_file 150',
  });
  mount({ 'pod/cpu.stat': 'usage_usec 1500000' });
  expect([cgroup.cpu(1000), cgroup.memory()]).toEqual([0.75, 0.5]);
});

it.each([
  [
    'joined controllers, under a path that only the host has',
    '3:cpu,cpuacct:/docker/1',
    'cpu,cpuacct',
    'cpu,cpuacct',
  ],
  ['controllers named the other way round', '3:cpuacct,cpu:/docker/1', 'cpu,cpuacct', 'cpu,cpuacct'],
  ['separate controllers, nested', '3:cpu:/a/b\n2:cpuacct:/a/b\n0::/', 'cpu/a/b', 'cpuacct/a/b'],
])('v1: half a core, all used, is 1 (%s)', (_, membership, cpu, accounts) => {
  const cgroup = open(membership, {
    [`${cpu}/cpu.cfs_quota_us`]: 50_000,
    [`${cpu}/cpu.cfs_period_us`]: 100_000,
    [`${accounts}/cpuacct.usage`]: 1e9,
  });
  mount({ [`${accounts}/cpuacct.usage`]: 1.5e9 });
  expect(cgroup.cpu(1000)).toBe(1);
});

it('v1: memory leaves out page cache', () => {
  const cgroup = open('4:memory:/app', {
    'memory/app/memory.limit_in_bytes': 1000,
    'memory/app/memory.usage_in_bytes': 990,
    'memory/app/memory.stat': 'active_file 1\ntotal_inactive_file 500\ntotal_active_file 190',
  });
  expect(cgroup.memory()).toBe(0.3);
});

it('reads nothing without limits, or without control groups', () => {
  expect(new Cgroup(root).memory()).toBeUndefined();
  const cgroup = open('4:memory:/\n1:cpu:/', {
    'memory/memory.limit_in_bytes': '9223372036854771712',
    'memory/memory.usage_in_bytes': 5,
    'memory/memory.stat': 'total_inactive_file 0\ntotal_active_file 0',
    'cpu/cpu.cfs_quota_us': -1,
    'cpu/cpu.cfs_period_us': 100_000,
    'cpuacct/cpuacct.usage': 5,
  });
  expect([cgroup.cpu(1000), cgroup.memory()]).toEqual([undefined, undefined]);
});
