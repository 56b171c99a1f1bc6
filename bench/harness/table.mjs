export const TABLE_HEAD =
  '| Work | Ours | Peer | Ours / peer | Target | Result |\n| --- | --- | --- | --- | --- | --- |';

const digits = new Intl.NumberFormat('en', { maximumSignificantDigits: 3 });

export const figure = (value, unit = '') =>
  Number.isNaN(value) ? 'none' : `${digits.format(value)} ${unit}`.trim();

export const atLeast = (bound) => ({
  text: (unit) => `≥ ${figure(bound, unit)}`,
  met: (ours) => ours >= bound,
});
export const atMost = (bound) => ({
  text: (unit) => `≤ ${figure(bound, unit)}`,
  met: (ours) => ours <= bound,
});
export const ratioAtLeast = (bound) => ({ text: () => `≥ ${bound}x`, met: (_, ratio) => ratio >= bound });
export const ratioAtMost = (bound) => ({ text: () => `≤ ${bound}x`, met: (_, ratio) => ratio <= bound });

/** "Does not grow", with room for the noise between two runs of the same thing. */
export const FLAT = ratioAtMost(1.2);

/**
 * A line is `{ work, unit, ours, peers: { name: value }, target, note }`, all optional. The ratio is to the
 * first peer. A target is `{ text(unit), met(ours, ratio) }`.
 */
export function formatLine(title, { work, unit, ours, peers = {}, target, note }, doubts) {
  const ratio = ours / Object.values(peers)[0];
  const verdict = target && (target.met(ours, ratio) ? 'met' : '**missed**');
  const cells = [
    work ? `${title}: ${work}` : title,
    ours === undefined ? '' : figure(ours, unit) + (note ? ` (${note})` : ''),
    Object.entries(peers)
      .map(([name, value]) => `${name}: ${figure(value, unit)}`)
      .join('; '),
    Number.isFinite(ratio) ? `${figure(ratio)}x` : '',
    target?.text(unit),
    doubts.length > 0 ? `**unsound**: ${doubts.join('; ')}` : verdict,
  ];
  return `| ${cells.map((cell = '') => cell.replaceAll('|', '\\|')).join(' | ')} |`;
}
