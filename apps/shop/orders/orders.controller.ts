import { Body, Controller, Get, Post, Req, UseGuards } from '@nestjs/common';
import { Defer, Priority, RateLimit } from 'nestjs-spillway';
import { AuthGuard, type SignedInRequest, type User } from '../auth/auth.guard.js';
import { NewOrder } from './new-order.js';
import { OrdersService } from './orders.service.js';

const PLANS = { free: '3/10s', pro: '20/s' };

@Controller('orders')
@UseGuards(AuthGuard)
export class OrdersController {
  constructor(private readonly orders: OrdersService) {}

  /** Over a limit, the order gets a 202 and runs when there is room. */
  @Post()
  @Priority('high')
  @RateLimit({ total: '100/s', user: (req) => PLANS[(req.user as User).plan] })
  @Defer({ maxWait: '10min' })
  place(@Req() { user }: SignedInRequest, @Body() order: NewOrder) {
    return this.orders.place(user.id, order);
  }

  @Get()
  @RateLimit({ user: '10/s' })
  list(@Req() { user }: SignedInRequest) {
    return this.orders.latest(user.id);
  }
}
