import { Injectable } from '@nestjs/common';
import { ProductsService, type Product } from '../products/products.service.js';
import { Database } from '../storage/database.js';

const STEPS = 100;
const RETURN_CHANCE = 0.15;

interface Node {
  neighbours: Node[];
  score: number;
  next: number;
}

/** Per buyer, or the bestsellers would top every list. */
const affinity = ({ score, neighbours }: Node) => score / neighbours.length;

/**
 * Personalised PageRank over who bought what: a shopper wanders from a product to its buyers and on to what
 * else they bought, and now and then returns to the start. It costs milliseconds of CPU for each request.
 */
@Injectable()
export class RecommendationsService {
  private readonly productNodes = new Map<number, Node>();
  private readonly nodes: Node[] = [];

  constructor(
    database: Database,
    private readonly products: ProductsService,
  ) {
    const customerNodes = new Map<number, Node>();
    const purchases = database.query<{ customerId: number; productId: number }>('SELECT * FROM purchases');
    for (const { customerId, productId } of purchases()) {
      const customer = this.nodeOf(customerNodes, customerId);
      const product = this.nodeOf(this.productNodes, productId);
      customer.neighbours.push(product);
      product.neighbours.push(customer);
    }
  }

  similarTo(product: Product, count: number): Product[] {
    const start = this.productNodes.get(product.id);
    if (!start) return this.products.bestsellers(count);
    for (const node of this.nodes) node.score = node === start ? 1 : 0;
    for (let step = 0; step < STEPS; step++) this.wander(start);
    return [...this.productNodes]
      .filter(([, node]) => node !== start)
      .toSorted(([, a], [, b]) => affinity(b) - affinity(a))
      .slice(0, count)
      .map(([id]) => this.products.get(id));
  }

  private wander(start: Node): void {
    start.next = RETURN_CHANCE;
    for (const { neighbours, score } of this.nodes) {
      const share = (score * (1 - RETURN_CHANCE)) / neighbours.length;
      for (const neighbour of neighbours) neighbour.next += share;
    }
    for (const node of this.nodes) {
      node.score = node.next;
      node.next = 0;
    }
  }

  private nodeOf(nodes: Map<number, Node>, id: number): Node {
    let node = nodes.get(id);
    if (!node) {
      node = { neighbours: [], score: 0, next: 0 };
      nodes.set(id, node);
      this.nodes.push(node);
    }
    return node;
  }
}
