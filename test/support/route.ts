import { Controller, Req, Res } from '@nestjs/common';

/** A controller of one route. `handle` gets the framework's request and response, and returns the answer. */
export function route(decorators: MethodDecorator[], handle: (req: any, res: any) => unknown) {
  @Controller()
  class Subject {
    handle(@Req() req: any, @Res({ passthrough: true }) res: any) {
      return handle(req, res);
    }
  }
  const descriptor = Object.getOwnPropertyDescriptor(Subject.prototype, 'handle')!;
  for (const decorate of decorators) decorate(Subject.prototype, 'handle', descriptor);
  return Subject;
}
