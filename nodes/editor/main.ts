import './form.css';
import { registerType } from './types';

DESCRIPTIONS.forEach(registerType);
