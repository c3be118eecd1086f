export interface Preview {
  /** Each with its first cells. */
  columns: { name: string; cells: string[] }[];
  series: string[];
  /** Why nothing can be played yet. */
  problem?: string;
  played?: {
    timeColumn?: string;
    column: string;
    values: number;
    gaps: number;
    seconds: number;
    peak: number;
    outline: number[];
  };
}
