import { designForPrefetch } from '../control/tuning/prefetch-design';
import { designForProcess } from '../control/tuning/process-design';
import { serve } from '../runtime/serve';

const designs = { prefetch: designForPrefetch, process: designForProcess };
export type Designs = typeof designs;

serve(() => designs);
