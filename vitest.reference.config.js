import { defineConfig } from 'vitest/config';
import { sharedOptions } from './vitest.config.js';

export default defineConfig({ test: { ...sharedOptions, include: ['spec/**/*.reference.ts'] } });
