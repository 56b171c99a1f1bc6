const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [640, 340, 60, 620, 44, 290];
/** Mid tones, which stand out on a light page and on a dark one. */
const INK = '#7d8590';
const STROKES = [
  'stroke="#2f81f7"',
  'stroke="#d4760a" stroke-dasharray="7 4"',
  `stroke="${INK}" stroke-dasharray="2 4"`,
];

/** An SVG of up to three `series`, each a share from 0 to 1 for every one of `xs`. */
export function plotShares({ title, xLabel, yLabel, xs, series }) {
  const most = xs.at(-1);
  const x = (value) => (LEFT + ((RIGHT - LEFT) * value) / most).toFixed(1);
  const y = (share) => (BOTTOM - (BOTTOM - TOP) * share).toFixed(1);
  const grid = [0, 0.25, 0.5, 0.75, 1].flatMap((share) => [
    `<path d="M${LEFT} ${y(share)}H${RIGHT}" stroke="${INK}" opacity=".3"/>`,
    `<text x="${LEFT - 8}" y="${y(share)}" dy="4" text-anchor="end">${share}</text>`,
  ]);
  const ticks = Array.from(
    { length: most + 1 },
    (_, n) => `<text x="${x(n)}" y="${BOTTOM + 18}" text-anchor="middle">${n}x</text>`,
  );
  const lines = Object.entries(series).flatMap(([name, shares], index) => {
    const points = shares.map((share, n) => `${x(xs[n])} ${y(share)}`).join('L');
    const keyX = LEFT + 190 * index;
    return [
      `<path d="M${points}M${keyX} 16h28" fill="none" stroke-width="2.5" stroke-linejoin="round" ${STROKES[index]}/>`,
      `<text x="${keyX + 34}" y="20">${name}</text>`,
    ];
  });
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${HEIGHT}" role="img" font-family="sans-serif" font-size="13" fill="${INK}">`,
    `<title>${title}</title>`,
    ...grid,
    ...ticks,
    ...lines,
    `<text x="${x(most / 2)}" y="${HEIGHT - 8}" text-anchor="middle">${xLabel}</text>`,
    `<text transform="translate(14 ${y(0.5)}) rotate(-90)" text-anchor="middle">${yLabel}</text>`,
    '</svg>\n',
  ].join('\n');
}
