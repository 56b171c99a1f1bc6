export interface Linked<Item> {
  older: Item | undefined;
  newer: Item | undefined;
}

/** A list whose items carry their own links, so adding or removing one allocates nothing. */
export class Chain<Item extends Linked<Item>> {
  oldest: Item | undefined;
  newest: Item | undefined;
  length = 0;

  add(item: Item): void {
    item.older = this.newest;
    if (this.newest) this.newest.newer = item;
    else this.oldest = item;
    this.newest = item;
    this.length++;
  }

  remove(item: Item): void {
    if (item.older) item.older.newer = item.newer;
    else this.oldest = item.newer;
    if (item.newer) item.newer.older = item.older;
    else this.newest = item.older;
    item.older = item.newer = undefined;
    this.length--;
  }
}
