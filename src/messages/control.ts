export interface Control {
  setpoint: number;
  measured: number;
  error: number;
}
