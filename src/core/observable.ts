import { isObservable, Observable } from 'rxjs';

/** The Web platform's `Observable`, which RxJS 7's `from` does not accept. */
export interface PlatformObservable<T> {
  subscribe(observer?: never, options?: { signal?: AbortSignal }): void;
  first(): Promise<T>;
}

/** An Observable of RxJS or of the Web platform. */
export type AnyObservable<T> = Observable<T> | PlatformObservable<T>;

export function isAnyObservable(value: unknown): value is AnyObservable<unknown> {
  const { subscribe, first } = (value ?? {}) as Partial<PlatformObservable<unknown>>;
  return isObservable(value) || (typeof subscribe === 'function' && typeof first === 'function');
}

/** Converts a platform Observable to an RxJS Observable. An RxJS Observable is returned unchanged. */
export function toObservable<T>(source: AnyObservable<T>): Observable<T> {
  if (isObservable(source)) return source as Observable<T>;
  return new Observable<T>((subscriber) => {
    const controller = new AbortController();
    subscriber.add(() => controller.abort());
    const observer = {
      next: (value: T) => subscriber.next(value),
      error: (error: unknown) => subscriber.error(error),
      complete: () => subscriber.complete(),
    };
    source.subscribe(observer as never, { signal: controller.signal });
  });
}
