import { Injectable, UnauthorizedException, type ExecutionContext } from '@nestjs/common';

/** Lets in `Authorization: User <id>`, after a turn of the event loop as a real guard would. */
@Injectable()
export class AuthGuard {
  async canActivate(context: ExecutionContext) {
    const req = context.switchToHttp().getRequest();
    await new Promise(setImmediate);
    const id = /^User (.+)/.exec(req.headers.authorization ?? '')?.[1];
    if (id === undefined) throw new UnauthorizedException();
    req.user = { id };
    return true;
  }
}

export const as = (id: string, headers: Record<string, string> = {}) => ({
  headers: { authorization: `User ${id}`, ...headers },
});
