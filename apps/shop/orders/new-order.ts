import { IsInt, IsOptional, IsString, Max, MaxLength, Min } from 'class-validator';

export class NewOrder {
  @IsInt()
  productId!: number;

  @IsInt()
  @Min(1)
  @Max(100)
  quantity: number = 1;

  /** The client's own name for the order. */
  @IsOptional()
  @IsString()
  @MaxLength(100)
  reference?: string;
}
