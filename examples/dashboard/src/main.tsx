import { StrictMode } from 'react';
import { createRoot } from 'react-dom/client';
import 'uplot/dist/uPlot.min.css';
import { App } from './app';
import './styles/theme.css';
import './styles/layout.css';
import './styles/controls.css';
import './styles/statistics.css';
import './styles/answer.css';
import './styles/orders.css';

createRoot(document.getElementById('root')!).render(
  <StrictMode>
    <App />
  </StrictMode>,
);
