export interface Control {
  setpoint: number;
  measured: number;
  error: number;
}

/** In `msg.control` when no believable reading stands behind the output. A chart draws it as a gap. */
export interface BlindControl {
  setpoint: number | undefined;
  measured: null;
  error: null;
}
