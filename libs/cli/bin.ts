#!/usr/bin/env node
import { runCli } from './cli.js';

void runCli(process.argv.slice(2), process.env.SPILLWAY_ADMIN_TOKEN, console).then((exitCode) => {
  process.exitCode = exitCode;
});
