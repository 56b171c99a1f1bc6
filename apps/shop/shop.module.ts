import { Module } from '@nestjs/common';
import { JwtModule } from '@nestjs/jwt';
import { SpillwayModule } from 'nestjs-spillway';
import { AuthController } from './auth/auth.controller.js';
import { OrdersController } from './orders/orders.controller.js';
import { OrdersService } from './orders/orders.service.js';
import { ProductsController } from './products/products.controller.js';
import { ProductsService } from './products/products.service.js';
import { RecommendationsController } from './recommendations/recommendations.controller.js';
import { RecommendationsService } from './recommendations/recommendations.service.js';
import { settings } from './settings.js';
import { Database } from './storage/database.js';
import { secret } from './storage/secrets.js';

@Module({
  imports: [
    SpillwayModule.forRoot({
      redis: settings.REDIS_URL,
      namespace: 'shop',
      limits: { ip: '500/s' },
      features: { recommendations: { degradeAbove: { cpu: 0.9 }, restoreBelow: { cpu: 0.7 } } },
      defer: { redis: settings.QUEUE_REDIS_URL, secret: secret('SPILLWAY_SECRET') },
      admin: { token: secret('SPILLWAY_ADMIN_TOKEN') },
      policyFile: settings.POLICY_FILE,
    }),
    JwtModule.register({ secret: secret('JWT_SECRET'), signOptions: { expiresIn: '1h' } }),
  ],
  controllers: [AuthController, ProductsController, OrdersController, RecommendationsController],
  providers: [Database, ProductsService, OrdersService, RecommendationsService],
})
export class ShopModule {}
