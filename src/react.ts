export { useLive, type Live, type LiveStatus } from './integrations/react/use-live.ts';
