/** Adds a method to a class, as TypeScript would with these decorators above it. */
export function addMethod(Class, name, body, decorators = []) {
  const descriptor = {
    value: Object.defineProperty(body, 'name', { value: name }),
    writable: true,
    configurable: true,
  };
  Object.defineProperty(Class.prototype, name, descriptor);
  Reflect.defineMetadata('design:paramtypes', [], Class.prototype, name);
  for (const decorate of decorators) decorate(Class.prototype, name, descriptor);
}
