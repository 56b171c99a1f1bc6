import { parseArgs } from 'node:util';
import { ConfigError, messageOf } from '../core/config/config-error.js';
import { policyJsonSchema } from '../core/policy/policy-schema.js';
import { checkAgainst, checkAlone } from './check.js';

const USAGE = `Usage:
  spillway check FILE... [--against URL] [--print]
      Checks policy files. With --against, a running app also checks the names of its routes,
      dimensions and features. URL is its dashboard's, and SPILLWAY_ADMIN_TOKEN holds its token.
      --print writes the policy as it was read, in JSON.
  spillway schema
      Prints the JSON Schema of a policy file.`;

export interface Terminal {
  log(line: string): void;
  error(line: string): void;
}

function readArguments(args: string[]) {
  const { values, positionals } = parseArgs({
    args,
    allowPositionals: true,
    options: {
      against: { type: 'string' },
      print: { type: 'boolean' },
      help: { type: 'boolean', short: 'h' },
    },
  });
  const [command, ...files] = positionals;
  if (values.help) return { command: 'help', files };
  if (command !== 'check' && command !== 'schema')
    throw new Error(command ? `There is no command "${command}".` : 'Name a command.');
  if (command === 'check' && files.length === 0) throw new Error('Name the policy file to check.');
  return { command, files, ...values };
}

/** Runs the `spillway` command. Resolves to its exit code: 1 for a bad policy, 2 if it could not check. */
export async function runCli(args: string[], token: string | undefined, terminal: Terminal): Promise<number> {
  let asked;
  try {
    asked = readArguments(args);
  } catch (error) {
    terminal.error(`${messageOf(error)}\n\n${USAGE}`);
    return 2;
  }
  if (asked.command !== 'check') {
    terminal.log(asked.command === 'help' ? USAGE : JSON.stringify(policyJsonSchema(), null, 2));
    return 0;
  }
  let exitCode = 0;
  for (const file of asked.files) {
    try {
      const { text, policy } = await checkAlone(file);
      if (asked.against !== undefined) await checkAgainst(asked.against, token, file, text);
      const verdict = asked.against
        ? `${file} is valid for the app at that address.`
        : `${file} is valid. Add --against URL to check its route, dimension and feature names too.`;
      terminal.log(asked.print ? JSON.stringify(policy, null, 2) : verdict);
    } catch (error) {
      terminal.error(messageOf(error));
      exitCode = Math.max(exitCode, error instanceof ConfigError ? 1 : 2);
    }
  }
  return exitCode;
}
