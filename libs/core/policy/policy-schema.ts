import { z } from 'zod';
import { ConfigError } from '../config/config-error.js';
import { name } from '../config/fields.js';
import { PRIORITIES } from '../events/event-map.js';
import { featuresSchema } from '../features/feature-options.js';
import { compileRules, ruleSchema, type RuleInput } from '../limiter/rule.js';
import type { LayerLimits } from './layer.js';

const isOff = (rules: unknown) => typeof rules === 'string' && rules.trim().toLowerCase() === 'off';

/** A rule, a list of rules or `off`. The limiter's own reader judges them, for its messages. */
const rules = z.unknown().transform((input, context) => {
  if (isOff(input)) return 'off';
  try {
    compileRules(input as RuleInput);
  } catch (error) {
    if (!(error instanceof ConfigError)) throw error;
    context.addIssue({ code: 'custom', path: [...error.path], message: error.problem });
  }
  return input as LayerLimits[string];
});

/** A heading with nothing under it, as is left when its lines are commented out, says nothing. */
function section<Schema extends z.ZodType>(schema: Schema, description: string) {
  return schema
    .nullable()
    .transform((value) => value ?? undefined)
    .describe(description)
    .optional();
}

function oneOrMore<Item extends z.ZodType<string>>(item: Item, expected: string) {
  return z
    .union([item, z.array(item), z.null()], expected)
    .transform((items): string[] => [items ?? []].flat());
}

export const limitsSchema = z.record(name, rules, {
  error: (issue) =>
    issue.code === 'invalid_key'
      ? 'is not the name of a dimension'
      : "must give a rule for each dimension, as in '{ ip: 100/min }'",
});

export const prioritySchema = z.preprocess(
  (priority) => (typeof priority === 'string' ? priority.trim().toLowerCase() : priority),
  z.enum(PRIORITIES, `must be one of ${PRIORITIES.join(', ')}`),
);

const caller = z.union([z.string().trim().min(1), z.int().transform(String)]);
const callers = z.record(
  name,
  oneOrMore(caller, 'must be a list of callers'),
  "must list callers by dimension, as in '{ ip: [203.0.113.0/24] }'",
);

const route = z
  .strictObject(
    {
      limits: section(limitsSchema, "This route's limits, by dimension."),
      priority: prioritySchema.describe('Which requests go first under overload.').optional(),
    },
    "must have limits or a priority, as in '{ limits: { ip: 100/min } }'",
  )
  .nullable()
  .transform((fields) => fields ?? {});

const layer = {
  limits: section(limitsSchema, 'Budgets across all routes, by dimension.'),
  routes: section(
    z.record(z.string(), route, "must name routes, as in 'POST /login:'"),
    'By method and pattern, such as POST /login.',
  ),
  allow: section(callers, 'Callers that no limit applies to, by dimension.'),
  deny: section(callers, 'Callers that are always refused, by dimension.'),
  degrade: oneOrMore(name, 'must be a list of features').describe('Features to keep degraded.').optional(),
};

export const policySchema = z.strictObject(
  {
    $schema: z.string().optional(),
    ...layer,
    features: section(featuresSchema, 'When each feature degrades and returns.'),
    presets: section(
      z.record(name, z.strictObject(layer, 'must have limits, routes, allow, deny or degrade')),
      'Named changes that an operator or an alert can apply.',
    ),
  },
  'must be a mapping with keys such as limits, routes, features and presets',
);

export type Policy = z.output<typeof policySchema>;
export type Preset = NonNullable<Policy['presets']>[string];

/** The JSON Schema of a policy file, for editors. It describes shapes; only `spillway check` reads the rates. */
export function policyJsonSchema(): object {
  const { $schema: _dialect, ...rule } = z.toJSONSchema(ruleSchema, { io: 'input', target: 'draft-7' });
  const oneRule = [{ $ref: '#/definitions/rate' }, { $ref: '#/definitions/rule' }];
  return {
    title: 'Spillway policy',
    ...z.toJSONSchema(policySchema, {
      io: 'input',
      target: 'draft-7',
      override({ zodSchema, jsonSchema }) {
        if (zodSchema === (rules as unknown)) jsonSchema.$ref = '#/definitions/rules';
      },
    }),
    definitions: {
      rate: { type: 'string', pattern: '^\\s*\\d.*(/|[pP][eE][rR]\\s)', examples: ['100/min', '50/10s'] },
      rule,
      rules: {
        anyOf: [{ const: 'off' }, ...oneRule, { type: 'array', minItems: 1, items: { anyOf: oneRule } }],
      },
    },
  };
}
