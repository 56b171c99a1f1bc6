/** Keeps `inFlight` calls of `work(n, lane)` going for `ms`. The clock is read once in `stride` calls. */
export async function saturate(work, { inFlight, ms, stride = 1 }) {
  const started = performance.now();
  let count = 0;
  let over = false;
  async function keepBusy(_, lane) {
    while (!over) {
      const n = count++;
      if (n % stride === 0) over = performance.now() - started >= ms;
      await work(n, lane);
    }
  }
  await Promise.all(Array.from({ length: inFlight }, keepBusy));
  return { count, ms: performance.now() - started };
}

/** Saturates in slices with a turn of the event loop between them, since work that never waits would starve timers. */
export async function saturateInSlices(work, { ms, ...options }) {
  const sliceMs = 20;
  const total = { count: 0, ms: 0 };
  while (total.ms < ms) {
    const slice = await saturate(work, { ...options, ms: sliceMs });
    total.count += slice.count;
    total.ms += slice.ms;
    await new Promise(setImmediate);
  }
  return total;
}
