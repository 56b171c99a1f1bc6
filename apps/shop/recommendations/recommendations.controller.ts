import { Controller, DefaultValuePipe, Get, ParseIntPipe, Query } from '@nestjs/common';
import { Degrade, Priority } from 'nestjs-spillway';
import { ProductsService } from '../products/products.service.js';
import { RecommendationsService } from './recommendations.service.js';

const COUNT = 5;

@Controller()
export class RecommendationsController {
  constructor(
    private readonly products: ProductsService,
    private readonly recommendations: RecommendationsService,
  ) {}

  /** The first thing to give way under load: `bestsellers` answers in its place. */
  @Get('recommendations')
  @Priority('low')
  @Degrade('recommendations', { handler: 'bestsellers' })
  recommend(@Query('productId', new DefaultValuePipe(1), ParseIntPipe) productId: number) {
    return this.recommendations.similarTo(this.products.get(productId), COUNT);
  }

  @Get('bestsellers')
  bestsellers() {
    return this.products.bestsellers(COUNT);
  }
}
