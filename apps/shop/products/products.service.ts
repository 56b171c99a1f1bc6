import { Injectable, NotFoundException } from '@nestjs/common';
import { Database } from '../storage/database.js';

export interface Product {
  id: number;
  name: string;
  priceCents: number;
}

@Injectable()
export class ProductsService {
  private readonly byId;
  private readonly bySales;

  constructor(database: Database) {
    this.byId = database.query<Product>('SELECT id, name, priceCents FROM products WHERE id = ?');
    this.bySales = database.query<Product>(
      'SELECT id, name, priceCents FROM products ORDER BY sold DESC LIMIT ?',
    );
  }

  get(id: number): Product {
    const [product] = this.byId(id);
    if (!product) throw new NotFoundException(`There is no product ${id}`);
    return product;
  }

  bestsellers(count: number): Product[] {
    return this.bySales(count);
  }
}
