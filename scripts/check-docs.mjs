// node scripts/check-docs.mjs [FILE...]. Compiles the ts blocks of README.md and docs/*.md, and follows their links.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, relative, resolve } from 'node:path';
import { marked } from 'marked';
import ts from 'typescript';
import { fromRoot, root } from './root.mjs';
import { main } from './run.mjs';

function readPage(path) {
  const text = readFileSync(path, 'utf8').replaceAll('\r\n', '\n');
  const tokens = [];
  void marked.walkTokens(marked.lexer(text), (token) => void tokens.push(token));
  const ofType = (...types) => tokens.filter(({ type }) => types.includes(type));
  return { path, text, ofType };
}

const lineAt = (text, offset) => text.slice(0, offset).split('\n').length;
const place = (path, line) => `${relative(root, path)}:${line}`;

/** GitHub's anchors: lower case, no punctuation, and a number after a repeat. */
function anchorsOf(path) {
  const slugs = readPage(path)
    .ofType('heading')
    .map(({ text }) =>
      text
        .toLowerCase()
        .replace(/[^\p{L}\p{N} _-]/gu, '')
        .replaceAll(' ', '-'),
    );
  return slugs.map((slug, index) => {
    const repeats = slugs.slice(0, index).filter((earlier) => earlier === slug).length;
    return repeats ? `${slug}-${repeats}` : slug;
  });
}

function brokenLinks({ path, text, ofType }) {
  return ofType('link', 'image').flatMap(({ href }) => {
    if (URL.canParse(href)) return [];
    const [file, anchor] = href.split('#').map(decodeURIComponent);
    const target = file ? resolve(dirname(path), file) : path;
    const where = place(path, lineAt(text, text.indexOf(href)));
    if (!existsSync(target)) return `${where}: ${file} does not exist`;
    const missing = anchor && target.endsWith('.md') && !anchorsOf(target).includes(anchor);
    return missing ? `${where}: ${href} names no heading` : [];
  });
}

function samplesOf({ path, text, ofType }) {
  let offset = 0;
  return ofType('code')
    .filter(({ lang }) => /^(ts|typescript)\b/.test(lang))
    .map(({ raw, text: code }) => {
      offset = text.indexOf(raw.trim().split('\n')[0], offset) + 1;
      return { path, code, firstLine: lineAt(text, offset) + 1 };
    });
}

/** Each sample is a module of its own at the root, where tsconfig.json maps the package's name to its source. */
function typeErrors(samples) {
  const byFile = new Map(samples.map((sample, index) => [fromRoot(`sample-${index}.ts`), sample]));
  const { config } = ts.readConfigFile(fromRoot('tsconfig.json'), (path) => ts.sys.readFile(path));
  const { options } = ts.parseJsonConfigFileContent(config, ts.sys, root);
  const host = ts.createCompilerHost(options);
  host.readFile = (file) => byFile.get(file)?.code ?? ts.sys.readFile(file);
  const program = ts.createProgram([...byFile.keys()], options, host);

  return [...byFile].flatMap(([file, { path, code, firstLine }]) => {
    const source = program.getSourceFile(file);
    return [...program.getSyntacticDiagnostics(source), ...program.getSemanticDiagnostics(source)].map(
      ({ start, messageText }) =>
        `${place(path, firstLine + lineAt(code, start) - 1)}: ${ts.flattenDiagnosticMessageText(messageText, '\n')}`,
    );
  });
}

main(async () => {
  await import('./embed.mjs');
  const manual = ['README.md', ...readdirSync(fromRoot('docs')).map((file) => `docs/${file}`)]
    .filter((file) => file.endsWith('.md'))
    .map((file) => fromRoot(file));
  const named = process.argv.slice(2).map((file) => resolve(file));
  const pages = (named.length > 0 ? named : manual).map(readPage);
  const samples = pages.flatMap(samplesOf);
  const problems = [...pages.flatMap(brokenLinks), ...typeErrors(samples)];
  if (problems.length > 0) throw new Error(problems.join('\n'));
  console.log(`${samples.length} samples compile, and the links of ${pages.length} pages lead somewhere.`);
});
