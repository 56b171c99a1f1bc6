import { Injectable } from '@nestjs/common';
import { ProductsService } from '../products/products.service.js';
import { Database } from '../storage/database.js';
import type { NewOrder } from './new-order.js';

export interface Order {
  id: number;
  userId: number;
  productId: number;
  quantity: number;
  totalCents: number;
  reference: string | null;
  createdAt: string;
}

@Injectable()
export class OrdersService {
  private readonly insert;
  private readonly byUser;

  constructor(
    database: Database,
    private readonly products: ProductsService,
  ) {
    this.insert = database.query<Order>(`
      INSERT INTO orders (userId, productId, quantity, totalCents, reference, createdAt)
      VALUES (?, ?, ?, ?, ?, ?) RETURNING *
    `);
    this.byUser = database.query<Order>('SELECT * FROM orders WHERE userId = ? ORDER BY id DESC LIMIT 100');
  }

  place(userId: number, { productId, quantity, reference }: NewOrder): Order {
    const totalCents = this.products.get(productId).priceCents * quantity;
    return this.insert(
      userId,
      productId,
      quantity,
      totalCents,
      reference ?? null,
      new Date().toISOString(),
    )[0]!;
  }

  latest(userId: number): Order[] {
    return this.byUser(userId);
  }
}
