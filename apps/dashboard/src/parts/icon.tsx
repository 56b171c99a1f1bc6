const PATHS = {
  overview: 'M3 3h7v9H3zM14 3h7v5h-7zM14 12h7v9h-7zM3 16h7v5H3z',
  routes: 'M3 12h5l4-6h9M8 12l4 6h9M18 3l3 3-3 3M18 15l3 3-3 3',
  callers: 'M12 4a4 4 0 1 0 0 8 4 4 0 0 0 0-8zM4 21c0-3.5 3.5-5.5 8-5.5s8 2 8 5.5',
  controls: 'M3 6h10M17 6h4M17 3v6M3 12h4M11 12h10M7 9v6M3 18h8M15 18h6M15 15v6',
  forecast: 'M3 18l6-7 4 4 8-9M16 6h5v5',
  activity: 'M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18zM12 7v5l3 3',
  leave: 'M10 4H4v16h6M10 12h11M17 8l4 4-4 4',
  warning: 'M12 3L2 20h20zM12 10v4M12 17v.1',
  steps: 'M3 6h6v6h6v6h6',
};

export function Icon({ name }: { name: keyof typeof PATHS }) {
  return (
    <svg class="icon" viewBox="0 0 24 24" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}

export function Brand() {
  return (
    <div class="brand">
      <Icon name="steps" />
      Spillway
    </div>
  );
}
