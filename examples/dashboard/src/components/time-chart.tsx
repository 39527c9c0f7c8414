import { useEffect, useRef, type ReactNode } from 'react';
import { useLive } from 'rx-tide/react';
import uPlot from 'uplot';
import { formatCompact } from '../format';
import { theme } from '../theme';

interface Props {
  /** The accessible name of the chart. */
  readonly label: string;
  /** In epoch milliseconds. */
  readonly times: readonly number[];
  readonly lines: readonly { readonly name: string; readonly values: readonly (number | null)[] }[];
  readonly format: (value: number) => string;
  /** The unit of calendar dates, which have no zone, or `clock` for local times. */
  readonly axis: keyof typeof AXES;
}

const HEIGHT = 250;
const DAY_MS = 86_400_000;
const createTimeFormat = (options: Intl.DateTimeFormatOptions): Intl.DateTimeFormat =>
  new Intl.DateTimeFormat('en-US', options);
const YEARS = createTimeFormat({ year: 'numeric', timeZone: 'UTC' });
const MONTHS = createTimeFormat({ month: 'short', year: 'numeric', timeZone: 'UTC' });
const DAYS = createTimeFormat({ day: 'numeric', month: 'short', year: 'numeric', timeZone: 'UTC' });
const MINUTES = createTimeFormat({ timeStyle: 'short', hourCycle: 'h23' });
const SECONDS = createTimeFormat({ timeStyle: 'medium', hourCycle: 'h23' });

/** The formats of each axis, from fine to coarse, with the minimum step between ticks at which each applies. */
const YEAR_LEVEL = { format: YEARS, minStep: 360 * DAY_MS };
const MONTH_LEVEL = { format: MONTHS, minStep: 28 * DAY_MS };
const AXES = {
  clock: [
    { format: SECONDS, minStep: 0 },
    { format: MINUTES, minStep: 60_000 },
  ],
  day: [{ format: DAYS, minStep: 0.9 * DAY_MS }, MONTH_LEVEL, YEAR_LEVEL],
  month: [MONTH_LEVEL, YEAR_LEVEL],
  year: [YEAR_LEVEL],
} as const;

/** Returns the indexes of the values that have no neighbor, which a line does not show. */
const findIsolatedIndexes = (values: ArrayLike<number | null | undefined>): number[] =>
  Array.from(values, (_, index) => index).filter(
    (index) => values[index] != null && values[index - 1] == null && values[index + 1] == null,
  );

function createPlotOptions(
  host: HTMLElement,
  names: readonly string[],
  { format, axis }: Props,
): uPlot.Options {
  const style = getComputedStyle(host);
  const getColor = (name: string): string => style.getPropertyValue(`--${name}`);
  const axisStyle = {
    stroke: getColor('muted'),
    font: `12px ${style.fontFamily}`,
    ticks: { show: false },
    gap: 8,
  };
  const isCalendar = axis !== 'clock';
  const [finestLevel] = AXES[axis];
  return {
    width: host.clientWidth,
    height: HEIGHT,
    ms: 1,
    padding: [12, axis === 'day' ? 42 : 32, 0, 0],
    ...(isCalendar && { tzDate: (time) => uPlot.tzDate(new Date(time), 'Etc/UTC') }),
    cursor: { y: false, drag: { x: false } },
    legend: { markers: { width: 0, fill: (_, index) => getColor(`line-${index}`) } },
    scales: { y: { range: (_, min, max) => uPlot.rangeNum(Math.min(min, 0), Math.max(max, 0), 0.1, true) } },
    axes: [
      {
        ...axisStyle,
        grid: { show: false },
        size: 30,
        // Ticks are never closer than the unit of the dates.
        space: (_, _axis, min, max, width) =>
          isCalendar ? Math.max(90, (width * finestLevel.minStep) / (max - min)) : width / 7,
        values: (_, ticks, _axis, _space, step) => {
          const level = AXES[axis].findLast(({ minStep }) => step >= minStep) ?? finestLevel;
          return ticks.map((tick) => level.format.format(tick));
        },
      },
      {
        ...axisStyle,
        grid: { stroke: getColor('grid'), width: 1 },
        size: 52,
        space: 44,
        values: (_, ticks) => ticks.map(formatCompact),
      },
    ],
    series: [
      { label: ' ', value: (_, time) => (time == null ? '' : finestLevel.format.format(time)) },
      ...names.map((label, index): uPlot.Series => ({
        label,
        stroke: getColor(`line-${index + 1}`),
        ...(names.length <= 2 && { fill: `${getColor(`line-${index + 1}`)}1c` }),
        width: 2,
        points: {
          size: 5,
          space: isCalendar ? 6 : 24,
          fill: getColor(`line-${index + 1}`),
          filter: ({ data }, seriesIndex, showsAll) =>
            showsAll ? null : findIsolatedIndexes(data[seriesIndex]!),
        },
        value: (_, value) => (value == null ? '' : format(value)),
      })),
    ],
  };
}

/** Up to six lines over time, on uPlot. */
export function TimeChart(props: Props): ReactNode {
  const { label, times, lines, format, axis } = props;
  const host = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot>(undefined);
  const names = lines.map(({ name }) => name);
  const { value: colors = theme.value } = useLive(() => theme, []);

  useEffect(() => {
    const element = host.current!;
    const instance = (plot.current = new uPlot(
      createPlotOptions(element, names, props),
      [[], ...names.map(() => [])],
      element,
    ));
    const resizeObserver = new ResizeObserver(
      () => element.clientWidth > 0 && instance.setSize({ width: element.clientWidth, height: HEIGHT }),
    );
    resizeObserver.observe(element);
    return () => {
      resizeObserver.disconnect();
      instance.destroy();
    };
  }, [JSON.stringify(names), colors, format, axis]);

  useEffect(() => plot.current!.setData([times, ...lines.map(({ values }) => values)] as uPlot.AlignedData));

  return <div className="chart" ref={host} role="img" aria-label={label} />;
}
