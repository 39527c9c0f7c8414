// These modules have no types of their own. `Flechette` in library.ts declares what is used of them.
declare module '@uwdata/flechette/src/*';
