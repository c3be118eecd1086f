export interface Control {
  setpoint: number;
  measured: number;
  error: number;
}

/** The form of `msg.control` when there is no valid reading. A chart draws it as a gap. */
export interface ControlWithoutReading {
  setpoint: number | undefined;
  measured: null;
  error: null;
}
