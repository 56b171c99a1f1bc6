import { Controller, Get, Param, ParseIntPipe } from '@nestjs/common';
import { CacheFallback, RateLimit } from 'nestjs-spillway';
import { ProductsService } from './products.service.js';

@Controller('products')
export class ProductsController {
  constructor(private readonly products: ProductsService) {}

  /** Over the limit, or when the handler fails, the last good answer is served instead. */
  @Get(':id')
  @RateLimit({ ip: ['20/s', '600/min'] })
  @CacheFallback({ scope: 'public', stale: '1h' })
  get(@Param('id', ParseIntPipe) id: number) {
    return this.products.get(id);
  }
}
