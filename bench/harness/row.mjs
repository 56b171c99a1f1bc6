let current;

/** Has `resource.stop()` called when the running row ends. */
export function own(resource) {
  current.resources.push(resource);
  return resource;
}

/** Marks the running row's figures as unsound unless `holds`. The row goes on. */
export function check(holds, doubt) {
  if (!holds) current.doubts.add(doubt);
}

export const rowTitle = () => current.title;

/** Runs `measure`, which gives one line of the table or several. A row that fails does not end the run. */
export async function runRow(title, measure) {
  current = { title, resources: [], doubts: new Set() };
  let lines = [{}];
  try {
    lines = [await measure()].flat();
  } catch (error) {
    console.error(error);
    current.doubts.add(`failed: ${error.message.split('\n')[0]}`);
  }
  while (current.resources.length > 0) await current.resources.pop().stop();
  return { lines, doubts: [...current.doubts] };
}
