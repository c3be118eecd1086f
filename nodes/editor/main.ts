import { chartExtras } from './chart/sidebar';
import './form.css';
import { registerType } from './types';

for (const description of DESCRIPTIONS)
  registerType(description, description.type === 'headroom-chart' ? chartExtras : {});
