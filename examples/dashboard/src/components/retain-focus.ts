const FALLBACK_SELECTORS = ['[tabindex="-1"]', ':is(button, input, select):enabled'];

function findFallback(container: Element): HTMLElement | undefined {
  return FALLBACK_SELECTORS.flatMap((selector) => [
    ...container.querySelectorAll<HTMLElement>(selector),
  ]).find((element) => element.checkVisibility());
}

/**
 * A ref callback that keeps the focus from moving to the body when the focused element in `root` is removed or
 * disabled. The focus goes to the closest remaining ancestor's element with `tabindex="-1"`, or else its first control.
 */
export function retainFocus(root: HTMLElement): () => void {
  /** The element that had the focus last, followed by its ancestors. */
  let focusPath: Element[] = [];
  const recordFocus = (event: Event): void => {
    focusPath = event.composedPath().filter((target) => target instanceof Element);
  };
  const observer = new MutationObserver(() => {
    const [focused] = focusPath;
    if (!focused || (focused.isConnected && !focused.matches(':disabled'))) return;
    const ancestors = focusPath.filter((element) => root.contains(element));
    focusPath = [];
    if (document.activeElement === document.body || document.activeElement === focused)
      ancestors.values().map(findFallback).find(Boolean)?.focus({ preventScroll: true });
  });
  observer.observe(root, { subtree: true, childList: true, attributeFilter: ['disabled'] });
  root.addEventListener('focusin', recordFocus);
  return () => {
    observer.disconnect();
    root.removeEventListener('focusin', recordFocus);
  };
}
