import type { StateView } from '#admin-api';
import { createContext, type ComponentChildren } from 'preact';
import { useContext } from 'preact/hooks';
import type { Api } from './api.js';

/** What every page works with. */
export interface Desk {
  api: Api;
  state: StateView;
  /** Goes up after each change made here. */
  version: number;
  /** Shows a dialog, or closes it if given nothing. */
  show: (dialog?: ComponentChildren) => void;
  /** Confirms a change, and reads the state again. */
  changed: (message: string) => void;
}

export const DeskContext = createContext<Desk | undefined>(undefined);
export const useDesk = () => useContext(DeskContext)!;
