import { RequestMethod, StreamableFile, type Type, type VersioningOptions } from '@nestjs/common';
import {
  METHOD_METADATA,
  MODULE_PATH,
  PATH_METADATA,
  SSE_METADATA,
  VERSION_METADATA,
} from '@nestjs/common/constants.js';
import { MetadataScanner, type ApplicationConfig, type ModulesContainer } from '@nestjs/core';
import { RoutePathFactory } from '@nestjs/core/router/route-path-factory.js';

export type Callback = (...args: unknown[]) => unknown;

/** A method that Nest calls for requests, as Nest sees it. */
export interface Handler {
  /** Names it in budgets, policies, metrics and errors: `POST /login`. */
  id: string;
  transport: 'http' | 'graphql' | 'ws';
  controller: Type;
  methodName: string;
  callback: Callback;
  /** `GET`, `ALL` and so on. */
  verb: string;
  /** Every pattern that leads to it, with the global prefix and URI versions. */
  paths: string[];
  streams: 'events' | 'file' | undefined;
  /** A `concurrency` limit can be enforced on it. */
  takesSlots: boolean;
  /** The app has guards of its own on it. */
  guarded: boolean;
  /** Our guard runs on it. */
  protected: boolean;
}

export type FoundHandler = Omit<Handler, 'guarded' | 'protected'>;

const metadata = <Value>(key: string, target: object) =>
  Reflect.getMetadata(key, target) as Value | undefined;
const listOf = (paths: string | string[] | undefined) => [paths ?? '/'].flat();

export function methodsOf(type: Type): [name: string, callback: Callback][] {
  const prototype = type.prototype as Record<string, Callback>;
  return new MetadataScanner().getAllMethodNames(prototype).map((name) => [name, prototype[name]!]);
}

/** The app's HTTP routes, with the paths that Nest's own router will give them. */
export function findHttpHandlers(modules: ModulesContainer, config: ApplicationConfig): FoundHandler[] {
  const pathFactory = new RoutePathFactory(config);
  const versioningOptions = config.getVersioning();
  const handlers = new Map<string, FoundHandler>();

  for (const { metatype: module, controllers } of modules.values()) {
    const modulePath =
      metadata<string>(MODULE_PATH + modules.applicationId, module) ?? metadata(MODULE_PATH, module);
    for (const wrapper of controllers.values()) {
      const controller = wrapper.metatype as Type;
      const controllerVersion: VersioningOptions['defaultVersion'] =
        versioningOptions &&
        (metadata<string>(VERSION_METADATA, controller) ?? versioningOptions.defaultVersion);
      for (const [methodName, callback] of methodsOf(controller)) {
        const methodPaths = metadata<string | string[]>(PATH_METADATA, callback);
        if (methodPaths === undefined) continue;
        const method = metadata<RequestMethod>(METHOD_METADATA, callback)!;
        const shared: Parameters<RoutePathFactory['create']>[0] = {
          modulePath,
          globalPrefix: config.getGlobalPrefix(),
          controllerVersion,
          methodVersion: metadata<string>(VERSION_METADATA, callback),
          versioningOptions,
        };
        const paths = listOf(metadata(PATH_METADATA, controller)).flatMap((ctrlPath) =>
          listOf(methodPaths).flatMap((methodPath) =>
            pathFactory.create({ ...shared, ctrlPath, methodPath }, method),
          ),
        );
        if (paths.length === 0) continue;

        const verb = RequestMethod[method];
        const plainId = `${verb} ${paths[0]}`;
        // Handlers that differ only by host, or by a version in a header.
        const id = handlers.has(plainId) ? `${plainId} ${controller.name}.${methodName}` : plainId;
        const returns: unknown = Reflect.getMetadata(
          'design:returntype',
          controller.prototype as object,
          methodName,
        );
        const streams = metadata(SSE_METADATA, callback)
          ? 'events'
          : returns === StreamableFile
            ? 'file'
            : undefined;
        handlers.set(id, {
          id,
          transport: 'http',
          controller,
          methodName,
          callback,
          verb,
          paths,
          streams,
          takesSlots: true,
        });
      }
    }
  }
  return [...handlers.values()];
}
