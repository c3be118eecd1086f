import { serve } from '../../runtime/serve';
import { design } from '../tuning/design';

serve(() => ({ design }));
