const swc = {
  jsc: {
    target: 'es2023',
    parser: { syntax: 'typescript', decorators: true },
    transform: { legacyDecorator: true, decoratorMetadata: true },
  },
  module: { type: 'commonjs' },
};

export default {
  roots: ['<rootDir>/libs', '<rootDir>/apps', '<rootDir>/test'],
  testRegex: '\\.spec\\.ts$',
  testPathIgnorePatterns: ['/node_modules/', '<rootDir>/test/system/'],
  testTimeout: 30_000,
  // The suites mostly wait for servers, so Jest's default of one worker on two cores is slow.
  maxWorkers: '100%',
  // Failures are repeated at the end, which is the part of a long log that gets read.
  reporters: [['default', { summaryThreshold: 0 }]],
  transform: { '\\.m?[jt]s$': ['@swc/jest', swc] },
  // These packages ship as ES modules only.
  transformIgnorePatterns: [
    '/node_modules/(?!(.*/)?(@nestjs|path-to-regexp|cookie|set-cookie-parser|content-disposition|@whatwg-node)/)',
  ],
  moduleNameMapper: {
    '^nestjs-spillway$': '<rootDir>/libs/nest/index.ts',
    '^nestjs-spillway/(testing|throttler)$': '<rootDir>/libs/nest/$1/index.ts',
    '^nestjs-spillway/(core|client)$': '<rootDir>/libs/$1/index.ts',
    '^(\\.{1,2}/.*)\\.js$': '$1',
  },
};
