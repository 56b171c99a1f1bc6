/** What one caller has left of one budget. */
export interface BudgetState {
  /** Its owner (a route, a shared name, or `*` for the module) and its dimension: `POST /login|ip`. */
  budget: string;
  rate: string;
  limit: number;
  remaining: number;
  resetAfterMs: number;
  lockedForMs: number;
}
