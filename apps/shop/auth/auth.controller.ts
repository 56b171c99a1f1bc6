import { Body, Controller, HttpCode, Post, UnauthorizedException } from '@nestjs/common';
import { JwtService } from '@nestjs/jwt';
import { IsString, MaxLength } from 'class-validator';
import { Priority, RateLimit } from 'nestjs-spillway';
import { Database } from '../storage/database.js';
import type { User } from './auth.guard.js';
import { verifyPassword } from './password.js';

class Credentials {
  @IsString()
  @MaxLength(100)
  username!: string;

  @IsString()
  @MaxLength(1000)
  password!: string;
}

@Controller()
export class AuthController {
  private readonly findUser;

  constructor(
    database: Database,
    private readonly jwt: JwtService,
  ) {
    this.findUser = database.query<User & { passwordHash: string }>('SELECT * FROM users WHERE username = ?');
  }

  /** Served first under overload. The `account` limit stops guesses that come from many addresses. */
  @Post('login')
  @HttpCode(200)
  @Priority('critical')
  @RateLimit({ total: '50/s', ip: '50/10s', account: { rate: '10/min', key: (req) => req.body.username } })
  async login(@Body() { username, password }: Credentials) {
    const [user] = this.findUser(username);
    const matches = await verifyPassword(password, user?.passwordHash);
    if (!user || !matches) throw new UnauthorizedException('Wrong username or password');
    return { token: await this.jwt.signAsync({ id: user.id, plan: user.plan } satisfies User) };
  }
}
