import { z } from 'zod';

/** One step of a path, so that no record can name anything outside its own journal and target. */
export const nameSchema = z.string().regex(/^(?!\.\.?$)[^/]+$/);

/** How staged files reach one directory. */
export const deliverySchema = z.object({
  /** Inside the claim's folder. Each attempt to commit makes its own, so none can be made twice. */
  folder: nameSchema,
  /** A new directory by one rename, the same after moving the old one out, or file by file. */
  method: z.enum(['create', 'swap', 'files']),
  /** What the `files` method moves out of the target first. */
  retire: z.array(nameSchema),
  files: z.array(
    z.object({
      staged: nameSchema,
      name: nameSchema,
      bytes: z.number(),
      /** These two are unknown for a file that Hive wrote. */
      rows: z.number().optional(),
      crc32: z.number().optional(),
      /** If it has just the rows of the file whose name it takes, in wider types: that file's size. */
      bytesBefore: z.number().optional(),
    }),
  ),
  successFile: z.boolean(),
});

export type Delivery = z.output<typeof deliverySchema>;
