export interface Sample {
  labels?: Record<string, string | number>;
  value: number;
  /** For the parts of a histogram. */
  metricName?: string;
}

/** One metric, read at each scrape from numbers that are kept elsewhere. */
export interface Family {
  name: string;
  type: 'counter' | 'gauge' | 'histogram';
  help: string;
  read(): Iterable<Sample> | Promise<Iterable<Sample>>;
}
