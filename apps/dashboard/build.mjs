import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { buildSync } from 'esbuild';

const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const BUNDLED = ['preact', 'uplot'];

function bundle(entry) {
  const options = {
    bundle: true,
    minify: true,
    write: false,
    target: ['es2022', 'chrome111', 'firefox121', 'safari16.4'],
  };
  return buildSync({ ...options, entryPoints: [here(entry)] }).outputFiles[0].text;
}

const hashOf = (text) => `'sha256-${createHash('sha256').update(text).digest('base64')}'`;

/** The dashboard as one page, and the Content-Security-Policy that lets nothing but its own code run. */
export function buildDashboard() {
  const script = bundle('src/main.tsx');
  const style = bundle('src/styles/index.css');
  const icon = `data:image/svg+xml,${encodeURIComponent(readFileSync(here('icon.svg'), 'utf8'))}`;
  const licences = BUNDLED.map(
    (name) => `${name}\n${readFileSync(here(`../../node_modules/${name}/LICENSE`), 'utf8')}`,
  );
  const html = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>Spillway</title>
<link rel="icon" href="${icon}">
<style>${style}</style>
<body>
<noscript>The Spillway dashboard needs JavaScript.</noscript>
<div id="app"></div>
<script>${script}</script>
<!-- This page includes:\n\n${licences.join('\n')}-->
`;
  const contentSecurityPolicy = [
    "default-src 'none'",
    `script-src ${hashOf(script)}`,
    `style-src ${hashOf(style)}`,
    "connect-src 'self'",
    'img-src data:',
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
  ].join('; ');
  return { html, contentSecurityPolicy };
}
