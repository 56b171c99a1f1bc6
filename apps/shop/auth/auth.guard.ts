import { Injectable, UnauthorizedException, type CanActivate, type ExecutionContext } from '@nestjs/common';
import { JwtService } from '@nestjs/jwt';

export interface User {
  id: number;
  plan: 'free' | 'pro';
}

export interface SignedInRequest {
  headers: { authorization?: string };
  user: User;
}

@Injectable()
export class AuthGuard implements CanActivate {
  constructor(private readonly jwt: JwtService) {}

  async canActivate(context: ExecutionContext): Promise<boolean> {
    const request = context.switchToHttp().getRequest<SignedInRequest>();
    const token = /^Bearer (.+)$/i.exec(request.headers.authorization ?? '')?.[1] ?? '';
    request.user = await this.jwt.verifyAsync<User>(token).catch(() => {
      throw new UnauthorizedException('Send the token from POST /login as "Authorization: Bearer <token>"');
    });
    return true;
  }
}
